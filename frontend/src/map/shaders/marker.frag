#version 300 es
precision highp float;
uniform vec3 halo;
uniform vec3 ink;
in vec2 local;
flat in vec4 color;
flat in vec4 shape;
out vec4 premultiplied;

// Distances are in CSS pixels, and negative inside.
float arrow(vec2 point, float radius) {
    point.x = abs(point.x);
    float flank = dot(point - vec2(0.0, radius), normalize(vec2(1.8, 0.7)));
    float notch = dot(point - vec2(0.0, -0.45 * radius), normalize(vec2(-0.35, -0.7)));
    return max(max(flank, notch), length(point) - 1.05 * radius);
}

float inside(float distance) {
    return clamp(0.5 - distance * shape.w, 0.0, 1.0);
}

void main() {
    float body = shape.z > 0.5 ? arrow(local, shape.x) : length(local) - 0.5 * shape.x;
    vec4 marker = vec4(mix(halo, color.rgb, inside(body)), 1.0) * inside(body - 1.1) * color.a;
    vec4 ring = vec4(ink, 1.0) * inside(abs(length(local) - shape.x - 5.0) - 0.75) * shape.y;
    premultiplied = marker + ring * (1.0 - marker.a);
}
