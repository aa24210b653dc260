#version 300 es
layout(location = 0) in vec4 ends;
layout(location = 1) in vec4 colorAndHalfWidth;
layout(location = 2) in vec4 opacities;
uniform vec3 screen; // width, height, device pixels in a CSS pixel

out vec4 color;
out vec2 acrossAndHalfWidth; // in device pixels

void main() {
    float along = float(gl_VertexID >> 1);
    float across = (float(gl_VertexID & 1) * 2.0 - 1.0) * (colorAndHalfWidth.w + 1.0);
    vec2 stride = ends.zw - ends.xy;
    vec2 normal = vec2(-stride.y, stride.x) / max(length(stride), 1e-6);
    vec2 pixel = ends.xy + along * stride + across * normal;
    gl_Position = vec4((pixel / screen.xy * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
    color = vec4(colorAndHalfWidth.rgb, mix(opacities.x, opacities.y, along));
    acrossAndHalfWidth = vec2(across, colorAndHalfWidth.w) * screen.z;
}
