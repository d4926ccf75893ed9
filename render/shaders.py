"""The one shader, in its variants. Light is worked out for each vertex, as software rasterisers pay by the fragment."""

import functools
from typing import NamedTuple

import moderngl

# Light on a surface that faces +X, +Y, +Z, then -X, -Y, -Z: a least-squares fit to frames from HumanCLAW's renderer.
AMBIENT_CUBE = (
    (0.47, 0.45, 0.41),
    (1.11, 1.09, 1.03),
    (0.57, 0.53, 0.49),
    (0.46, 0.41, 0.31),
    (0.38, 0.34, 0.28),
    (0.51, 0.46, 0.36),
)

_VERTEX = """
uniform mat4 placement[2];  // Clip from model; then world from model for normals, and (gain, 0, 0, goal flag).
in vec3 position;
in vec2 uv;
in vec4 normal;
in vec4 color;
out vec2 texel;
out vec3 front;
out vec3 back;
out float opacity;
flat out float goal;

vec3 light(vec3 n) {
    vec3 along = max(n, 0.0), against = min(n, 0.0);
    return (TOWARDS * (along * along) + AWAY * (against * against)) / max(dot(n, n), 1e-20);
}

void main() {
    gl_Position = placement[0] * vec4(position, 1.0);
    vec3 n = mat3(placement[1]) * (normal.xyz * 255.0 - 127.0);
    bool lit = dot(normal.xyz * 255.0 - 127.0, normal.xyz * 255.0 - 127.0) > 1.0;
    vec3 albedo = color.rgb * (1.0 + placement[1][3][0]);
    front = lit ? albedo * light(n) : color.rgb;
    back = lit ? albedo * light(-n) : color.rgb;
    texel = uv;
    opacity = color.a;
    goal = placement[1][3][3];
}
"""

_FRAGMENT = """
uniform sampler2D image;
uniform float cutoff;
in vec2 texel;
in vec3 front;
in vec3 back;
in float opacity;
flat in float goal;
out vec4 pixel;

void main() {
    vec4 color = vec4(DOUBLE_SIDED && !gl_FrontFacing ? back : front, opacity);
    if (TEXTURED) color *= texture(image, texel);
    if (MASKED && color.a < cutoff) discard;
    pixel = vec4(color.rgb, BLENDED ? color.a : goal);
}
"""


class Variant(NamedTuple):
    textured: bool
    double_sided: bool
    masked: bool
    blended: bool


@functools.cache
def program(context: moderngl.Context, variant: Variant) -> moderngl.Program:
    lines = ["#version 330 core"]
    lines += [f"const bool {name.upper()} = {str(bool(value)).lower()};" for name, value in variant._asdict().items()]
    for name, rows in (("TOWARDS", AMBIENT_CUBE[:3]), ("AWAY", AMBIENT_CUBE[3:])):
        lines.append(f"const mat3 {name} = mat3({', '.join(str(value) for row in rows for value in row)});")
    head = "\n".join(lines)
    return context.program(vertex_shader=head + _VERTEX, fragment_shader=head + _FRAGMENT)
