//! glibc 2.35 gave these two functions a new version, which a build on it would demand of Lambda's 2.34.
//! The SVG and PDF renderers call them, so the binary brings its own.

#![allow(unsafe_code)]

#[unsafe(no_mangle)]
extern "C" fn hypot(x: f64, y: f64) -> f64 {
    libm::hypot(x, y)
}

#[unsafe(no_mangle)]
extern "C" fn hypotf(x: f32, y: f32) -> f32 {
    libm::hypotf(x, y)
}
