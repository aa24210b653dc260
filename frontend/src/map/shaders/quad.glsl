#version 300 es
// The start of both vertex shaders. Each six vertices are one quad.
uniform highp sampler2D quads;
uniform vec3 screen; // width, height, device pixels in a CSS pixel

// One of the quad's three parts.
vec4 part(int which) {
    int texel = gl_VertexID / 6 * 3 + which;
    int width = textureSize(quads, 0).x;
    return texelFetch(quads, ivec2(texel % width, texel / width), 0);
}

// 0 or 1 on each axis.
vec2 corner() {
    int vertex = gl_VertexID % 6;
    int number = vertex < 3 ? vertex : vertex - 2;
    return vec2(number & 1, number >> 1);
}

vec4 atPixel(vec2 pixel) {
    return vec4((pixel / screen.xy * 2.0 - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
}
