out vec4 color;
out vec2 acrossAndHalfWidth; // in device pixels

void main() {
    vec4 ends = part(0), colorAndHalfWidth = part(1), opacities = part(2);
    float along = corner().y;
    float across = (corner().x * 2.0 - 1.0) * (colorAndHalfWidth.w + 1.0);
    vec2 stride = ends.zw - ends.xy;
    vec2 normal = vec2(-stride.y, stride.x) / max(length(stride), 1e-6);
    vec2 pixel = ends.xy + along * stride + across * normal;
    gl_Position = atPixel(pixel);
    color = vec4(colorAndHalfWidth.rgb, mix(opacities.x, opacities.y, along));
    acrossAndHalfWidth = vec2(across, colorAndHalfWidth.w) * screen.z;
}
