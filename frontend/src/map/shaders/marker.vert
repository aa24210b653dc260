out vec2 local; // in CSS pixels: to the right, and ahead
flat out vec4 color;
flat out vec4 shape; // radius, ring, arrow, density

void main() {
    vec4 positionAndHeading = part(0); // the heading is zero for an object at rest
    vec4 radiusAndRing = part(2);
    bool isArrow = dot(positionAndHeading.zw, positionAndHeading.zw) > 0.5;
    vec2 ahead = isArrow ? positionAndHeading.zw : vec2(0.0, -1.0);
    local = (corner() * 2.0 - 1.0) * (radiusAndRing.x + 3.0 + 5.0 * radiusAndRing.y);
    vec2 pixel = positionAndHeading.xy + local.x * vec2(-ahead.y, ahead.x) + local.y * ahead;
    gl_Position = atPixel(pixel);
    color = part(1);
    shape = vec4(radiusAndRing.xy, isArrow, screen.z);
}
