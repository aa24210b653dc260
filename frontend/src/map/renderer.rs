//! Draws strokes and markers with WebGL2, on a canvas of its own above the basemap.
//!
//! Playing then never repaints the basemap, and nothing here depends on which library draws that.

use wasm_bindgen::JsCast;
use web_sys::{HtmlCanvasElement, WebGl2RenderingContext as Gl, WebGlBuffer, WebGlProgram, WebGlVertexArrayObject};

use super::colors::Rgb;

/// From and to; colour and half width; opacity at each end.
pub type StrokeInstance = [f32; 12];
/// Position and heading; colour and opacity; radius and whether it has a ring.
pub type MarkerInstance = [f32; 12];

pub struct Renderer {
    canvas: HtmlCanvasElement,
    gl: Gl,
    strokes: Pass,
    markers: Pass,
}

/// A quad for each instance, whose twelve numbers are three `vec4` attributes.
struct Pass {
    program: WebGlProgram,
    layout: WebGlVertexArrayObject,
    instances: WebGlBuffer,
}

fn passes(gl: &Gl) -> Option<[Pass; 2]> {
    gl.enable(Gl::BLEND);
    gl.blend_func(Gl::ONE, Gl::ONE_MINUS_SRC_ALPHA);
    Some([
        Pass::new(gl, include_str!("shaders/stroke.vert"), include_str!("shaders/stroke.frag"))?,
        Pass::new(gl, include_str!("shaders/marker.vert"), include_str!("shaders/marker.frag"))?,
    ])
}

impl Renderer {
    pub fn new(canvas: HtmlCanvasElement) -> Option<Self> {
        // The shaders smooth their own edges.
        let options = js_sys::JSON::parse(r#"{"antialias": false, "depth": false}"#).ok()?;
        let gl: Gl = canvas.get_context_with_context_options("webgl2", &options).ok()??.dyn_into().ok()?;
        let [strokes, markers] = passes(&gl)?;
        Some(Self { canvas, gl, strokes, markers })
    }

    /// A context that was lost comes back empty.
    pub fn restore(&mut self) {
        if let Some([strokes, markers]) = passes(&self.gl) {
            (self.strokes, self.markers) = (strokes, markers);
        }
    }

    /// All sizes are in CSS pixels.
    pub fn draw(
        &self,
        [width, height]: [f64; 2],
        [halo, ink]: [Rgb; 2],
        strokes: &[StrokeInstance],
        markers: &[MarkerInstance],
    ) {
        let (gl, density) = (&self.gl, leptos::prelude::window().device_pixel_ratio());
        let size = [width, height].map(|length| (length * density).round() as u32);
        if [self.canvas.width(), self.canvas.height()] != size {
            self.canvas.set_width(size[0]);
            self.canvas.set_height(size[1]);
        }
        gl.viewport(0, 0, gl.drawing_buffer_width(), gl.drawing_buffer_height());
        gl.clear(Gl::COLOR_BUFFER_BIT);
        for (pass, instances) in [(&self.strokes, strokes), (&self.markers, markers)] {
            let uniform = |name: &str, value: [f32; 3]| {
                gl.uniform3fv_with_f32_array(gl.get_uniform_location(&pass.program, name).as_ref(), &value)
            };
            gl.use_program(Some(&pass.program));
            uniform("screen", [width as f32, height as f32, density as f32]);
            uniform("halo", halo);
            uniform("ink", ink);
            gl.bind_vertex_array(Some(&pass.layout));
            gl.bind_buffer(Gl::ARRAY_BUFFER, Some(&pass.instances));
            gl.buffer_data_with_u8_array(Gl::ARRAY_BUFFER, bytemuck::cast_slice(instances), Gl::STREAM_DRAW);
            gl.draw_arrays_instanced(Gl::TRIANGLE_STRIP, 0, 4, instances.len() as i32);
        }
    }
}

impl Drop for Renderer {
    /// A page may have only a few contexts, and the garbage collector is in no hurry.
    fn drop(&mut self) {
        if let Ok(Some(extension)) = self.gl.get_extension("WEBGL_lose_context")
            && let Ok(lose) = js_sys::Reflect::get(&extension, &"loseContext".into())
        {
            lose.unchecked_into::<js_sys::Function>().call0(&extension).ok();
        }
    }
}

impl Pass {
    fn new(gl: &Gl, vertex_source: &str, fragment_source: &str) -> Option<Self> {
        let program = gl.create_program()?;
        for (kind, source) in [(Gl::VERTEX_SHADER, vertex_source), (Gl::FRAGMENT_SHADER, fragment_source)] {
            let shader = gl.create_shader(kind)?;
            gl.shader_source(&shader, source);
            gl.compile_shader(&shader);
            gl.attach_shader(&program, &shader);
        }
        gl.link_program(&program);
        gl.get_program_parameter(&program, Gl::LINK_STATUS).is_truthy().then_some(())?;

        let (layout, instances) = (gl.create_vertex_array()?, gl.create_buffer()?);
        gl.bind_vertex_array(Some(&layout));
        gl.bind_buffer(Gl::ARRAY_BUFFER, Some(&instances));
        for attribute in 0..3 {
            gl.enable_vertex_attrib_array(attribute);
            gl.vertex_attrib_pointer_with_i32(attribute, 4, Gl::FLOAT, false, 48, attribute.cast_signed() * 16);
            gl.vertex_attrib_divisor(attribute, 1);
        }
        Some(Self { program, layout, instances })
    }
}
