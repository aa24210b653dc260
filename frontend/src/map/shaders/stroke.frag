#version 300 es
precision highp float;
in vec4 color;
in vec2 acrossAndHalfWidth;
out vec4 premultiplied;

void main() {
    float coverage = clamp(acrossAndHalfWidth.y - abs(acrossAndHalfWidth.x) + 0.5, 0.0, 1.0);
    premultiplied = vec4(color.rgb, 1.0) * color.a * coverage;
}
