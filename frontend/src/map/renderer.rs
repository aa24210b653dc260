//! Draws strokes and markers with WebGL2, on a canvas of its own above the basemap.
//!
//! Playing then never repaints the basemap, and nothing here depends on which library draws that.

use wasm_bindgen::JsCast;
use web_sys::{HtmlCanvasElement, WebGl2RenderingContext as Gl, WebGlProgram, WebGlTexture};

use super::colors::Rgb;

/// Every implementation allows a texture of 2,048 by 2,048.
const QUADS_PER_ROW: usize = 512;
const MOST_ROWS: usize = 2_048;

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

/// A quad's twelve numbers are three texels. As instances, quads take seven times as long where there is no GPU.
struct Pass {
    program: WebGlProgram,
    quads: WebGlTexture,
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
            instances.chunks(QUADS_PER_ROW * MOST_ROWS).for_each(|quads| pass.draw(gl, quads));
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
        let vertex_source = [include_str!("shaders/quad.glsl"), vertex_source].concat();
        for (kind, source) in [(Gl::VERTEX_SHADER, vertex_source.as_str()), (Gl::FRAGMENT_SHADER, fragment_source)] {
            let shader = gl.create_shader(kind)?;
            gl.shader_source(&shader, source);
            gl.compile_shader(&shader);
            gl.attach_shader(&program, &shader);
        }
        gl.link_program(&program);
        gl.get_program_parameter(&program, Gl::LINK_STATUS).is_truthy().then_some(())?;

        let quads = gl.create_texture()?;
        gl.bind_texture(Gl::TEXTURE_2D, Some(&quads));
        for filter in [Gl::TEXTURE_MIN_FILTER, Gl::TEXTURE_MAG_FILTER] {
            gl.tex_parameteri(Gl::TEXTURE_2D, filter, Gl::NEAREST.cast_signed());
        }
        Some(Self { program, quads })
    }

    fn draw(&self, gl: &Gl, quads: &[[f32; 12]]) {
        let (numbers, rows) = (quads.as_flattened(), quads.len().div_ceil(QUADS_PER_ROW));
        let texels = js_sys::Float32Array::new_with_length((rows * QUADS_PER_ROW * 12) as u32);
        texels.subarray(0, numbers.len() as u32).copy_from(numbers);
        gl.bind_texture(Gl::TEXTURE_2D, Some(&self.quads));
        let (format, width) = (Gl::RGBA32F.cast_signed(), 3 * QUADS_PER_ROW as i32);
        let upload = gl.tex_image_2d_with_i32_and_i32_and_i32_and_format_and_type_and_opt_array_buffer_view(
            Gl::TEXTURE_2D,
            0,
            format,
            width,
            rows as i32,
            0,
            Gl::RGBA,
            Gl::FLOAT,
            Some(&texels),
        );
        if upload.is_ok() {
            gl.draw_arrays(Gl::TRIANGLES, 0, 6 * quads.len() as i32);
        }
    }
}
