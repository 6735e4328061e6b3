//! libjpeg reports an error by calling a function that must not return. Ours unwinds.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use mozjpeg_sys::*;

use crate::decode::Error;

/// libjpeg's error manager, followed by the warnings that matter. Real photos raise many that do not.
#[repr(C)]
pub struct Errors {
    manager: jpeg_error_mgr,
    met_end_of_file: bool,
    pub is_cut_short: bool,
}

impl Errors {
    pub fn new() -> Self {
        // SAFETY: all zeroes is a valid manager, which `jpeg_std_error` fills in.
        let mut manager = unsafe { mem::zeroed() };
        unsafe { jpeg_std_error(&mut manager) };
        manager.error_exit = Some(unwind);
        manager.emit_message = Some(note_warning);
        Self { manager, met_end_of_file: false, is_cut_short: false }
    }
}

unsafe extern "C-unwind" fn note_warning(codec: &mut jpeg_common_struct, _level: c_int) {
    // SAFETY: `err` always points at an `Errors`.
    let errors = unsafe { &mut *codec.err.cast::<Errors>() };
    errors.met_end_of_file |= errors.manager.msg_code == JWRN_JPEG_EOF as c_int;
    errors.is_cut_short |= errors.met_end_of_file && errors.manager.msg_code == JWRN_HIT_MARKER as c_int;
}

unsafe extern "C-unwind" fn unwind(codec: &mut jpeg_common_struct) {
    // The bindings declare a shared buffer of 80 bytes, but libjpeg writes up to JMSG_LENGTH_MAX.
    type FormatMessage = unsafe extern "C-unwind" fn(&mut jpeg_common_struct, *mut [u8; 200]);
    let mut buffer = [0; 200];
    // SAFETY: `err` is live, and the two function types differ only in what a pointer points at.
    let code = unsafe {
        if let Some(format) = (*codec.err).format_message {
            mem::transmute::<*const (), FormatMessage>(format as *const ())(codec, &mut buffer);
        }
        (*codec.err).msg_code as J_MESSAGE_CODE
    };
    let message = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned();
    panic::resume_unwind(Box::new(match code {
        JERR_BAD_PRECISION | JERR_SOF_UNSUPPORTED | JERR_CONVERSION_NOTIMPL | JERR_OUT_OF_MEMORY => {
            Error::unsupported(format!("this JPEG: {message}"))
        }
        _ => Error::corrupt(message),
    }))
}

/// Every call into libjpeg belongs in here.
pub fn catching<T>(calls: impl FnOnce() -> T) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(calls))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|other| panic::resume_unwind(other)))
}
