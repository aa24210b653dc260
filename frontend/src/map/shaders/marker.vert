#version 300 es
layout(location = 0) in vec4 positionAndHeading; // the heading is zero for an object at rest
layout(location = 1) in vec4 colorAndOpacity;
layout(location = 2) in vec4 radiusAndRing;
uniform vec3 screen; // width, height, device pixels in a CSS pixel

out vec2 local; // in CSS pixels: to the right, and ahead
flat out vec4 color;
flat out vec4 shape; // radius, ring, arrow, density

void main() {
    bool isArrow = dot(positionAndHeading.zw, positionAndHeading.zw) > 0.5;
    vec2 ahead = isArrow ? positionAndHeading.zw : vec2(0.0, -1.0);
    local = (vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0 - 1.0) * (radiusAndRing.x + 3.0 + 5.0 * radiusAndRing.y);
    vec2 pixel = positionAndHeading.xy + local.x * vec2(-ahead.y, ahead.x) + local.y * ahead;
    gl_Position = vec4((pixel / screen.xy * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
    color = colorAndOpacity;
    shape = vec4(radiusAndRing.xy, isArrow, screen.z);
}
