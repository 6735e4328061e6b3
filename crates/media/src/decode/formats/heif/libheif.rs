//! The calls into libheif. It is LGPL, so it is loaded at run time, where a deployer can replace it.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::{ptr, slice};

use libloading::Library;

use crate::decode::picture::{Layout, Raster, Shrinker, Size};
use crate::decode::{Error, limits};

/// Any of libheif's opaque objects.
type Object = *mut c_void;

/// Declares the functions of `heif.h` that are used, without their `heif_` prefix.
macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Libheif {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Libheif {
            unsafe fn bind(library: Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    $($name: *unsafe { library.get(concat!("heif_", stringify!($name))) }?,)*
                    _library: library,
                })
            }
        }
    };
}

functions! {
    init(Object) -> Status;
    context_alloc() -> Object;
    context_free(Object);
    context_get_security_limits(Object) -> *mut SecurityLimits;
    context_set_max_decoding_threads(Object, c_int);
    context_read_from_memory_without_copy(Object, *const u8, usize, Object) -> Status;
    context_get_primary_image_handle(Object, *mut Object) -> Status;
    image_handle_release(Object);
    image_handle_get_width(Object) -> c_int;
    image_handle_get_height(Object) -> c_int;
    image_handle_has_alpha_channel(Object) -> c_int;
    image_handle_is_premultiplied_alpha(Object) -> c_int;
    image_handle_get_list_of_metadata_block_IDs(Object, *const c_char, *mut u32, c_int) -> c_int;
    image_handle_get_metadata_size(Object, u32) -> usize;
    image_handle_get_metadata(Object, u32, *mut u8) -> Status;
    image_handle_get_raw_color_profile_size(Object) -> usize;
    image_handle_get_raw_color_profile(Object, *mut u8) -> Status;
    image_handle_get_nclx_color_profile(Object, *mut *mut Nclx) -> Status;
    image_get_nclx_color_profile(Object, *mut *mut Nclx) -> Status;
    nclx_color_profile_free(*mut Nclx);
    decode_image(Object, *mut Object, c_int, c_int, Object) -> Status;
    image_release(Object);
    image_get_width(Object, c_int) -> c_int;
    image_get_height(Object, c_int) -> c_int;
    image_get_plane_readonly(Object, c_int, *mut c_int) -> *const u8;
}

const COLORSPACE_RGB: c_int = 1;
const CHROMA_INTERLEAVED_RGB: c_int = 10;
const CHROMA_INTERLEAVED_RGBA: c_int = 11;
const CHANNEL_INTERLEAVED: c_int = 10;

#[repr(C)]
struct Status {
    code: c_int,
    subcode: c_int,
    message: *const c_char,
}

/// The start of `heif_color_profile_nclx`.
#[repr(C)]
struct Nclx {
    version: u8,
    primaries: c_int,
    transfer: c_int,
}

/// The start of `heif_security_limits`.
#[repr(C)]
struct SecurityLimits {
    version: u8,
    max_image_size_pixels: u64,
    max_number_of_tiles: u64,
    max_bayer_pattern_pixels: u32,
    max_items: u32,
    max_color_profile_size: u32,
    max_memory_block_size: u64,
}

impl Status {
    fn check(self) -> Result<(), Error> {
        const UNSUPPORTED_FILE_TYPE: c_int = 3;
        const UNSUPPORTED_FEATURE: c_int = 4;
        const OUT_OF_MEMORY: c_int = 6;
        const NO_SUCH_DECODER: c_int = 11;
        // SAFETY: libheif always gives a message, which lasts until the next call.
        let message = || unsafe { CStr::from_ptr(self.message) }.to_string_lossy().trim().to_owned();
        match self.code {
            0 => Ok(()),
            UNSUPPORTED_FILE_TYPE | UNSUPPORTED_FEATURE | OUT_OF_MEMORY | NO_SUCH_DECODER => {
                Err(Error::unsupported(format!("this HEIF: {}", message())))
            }
            _ => Err(Error::corrupt(message())),
        }
    }
}

impl Libheif {
    pub fn load(codecs_home: &Path) -> Result<Self, Error> {
        // SAFETY: the layer's libheif has the signatures above, which are stable throughout its major version.
        unsafe {
            let libheif = Library::new(codecs_home.join("lib/libheif.so.1")).and_then(|library| Self::bind(library));
            let libheif = libheif.map_err(|error| Error::MissingCodec(error.into()))?;
            (libheif.init)(ptr::null_mut()).check().map_err(|error| Error::MissingCodec(error.into()))?;
            Ok(libheif)
        }
    }

    pub fn primary_image<'a>(&'a self, bytes: &'a [u8]) -> Result<Image<'a>, Error> {
        // SAFETY: the context points into `bytes`, which the image that owns it cannot outlive.
        unsafe {
            let context = Owned { object: (self.context_alloc)(), free: self.context_free };
            let security = &mut *(self.context_get_security_limits)(context.object);
            security.max_memory_block_size = limits::MAX_DECODED_BYTES;
            // A 200-megapixel photo in tiles of 512 pixels, with a gain map, comes close to the default of 1,000.
            security.max_items = 10_000;
            (self.context_set_max_decoding_threads)(context.object, 0);
            (self.context_read_from_memory_without_copy)(context.object, bytes.as_ptr(), bytes.len(), ptr::null_mut())
                .check()?;
            let mut handle = ptr::null_mut();
            (self.context_get_primary_image_handle)(context.object, &mut handle).check()?;
            Ok(Image {
                heif: self,
                handle: Owned { object: handle, free: self.image_handle_release },
                _context: context,
            })
        }
    }

    /// Reads the primaries and the transfer curve with one of the `get_nclx_color_profile` functions.
    fn code_points(&self, of: &Owned, get: unsafe extern "C" fn(Object, *mut *mut Nclx) -> Status) -> Option<(u8, u8)> {
        let mut nclx = ptr::null_mut();
        // SAFETY: on success `nclx` is ours to read and free.
        unsafe {
            get(of.object, &mut nclx).check().ok()?;
            let points = ((*nclx).primaries as u8, (*nclx).transfer as u8);
            (self.nclx_color_profile_free)(nclx);
            Some(points)
        }
    }
}

struct Owned {
    object: Object,
    free: unsafe extern "C" fn(Object),
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `free` is the object's own destructor, and whatever holds this borrows the library.
        unsafe { (self.free)(self.object) }
    }
}

pub struct Image<'a> {
    heif: &'a Libheif,
    handle: Owned,
    _context: Owned,
}

// SAFETY, for each call below: the handle is live, and every buffer has the size that libheif has just stated.
impl<'a> Image<'a> {
    /// As displayed.
    pub fn size(&self) -> Size {
        let (heif, handle) = (self.heif, self.handle.object);
        unsafe {
            Size::new((heif.image_handle_get_width)(handle) as u32, (heif.image_handle_get_height)(handle) as u32)
        }
    }

    pub fn is_premultiplied(&self) -> bool {
        unsafe { (self.heif.image_handle_is_premultiplied_alpha)(self.handle.object) != 0 }
    }

    /// The first block of this kind.
    pub fn metadata(&self, kind: &CStr) -> Option<Vec<u8>> {
        let (heif, handle, mut id) = (self.heif, self.handle.object, 0);
        unsafe {
            if (heif.image_handle_get_list_of_metadata_block_IDs)(handle, kind.as_ptr(), &mut id, 1) == 0 {
                return None;
            }
            let mut block = vec![0; (heif.image_handle_get_metadata_size)(handle, id)];
            (heif.image_handle_get_metadata)(handle, id, block.as_mut_ptr()).check().ok().map(|()| block)
        }
    }

    /// Empty if there is none.
    pub fn icc(&self) -> Vec<u8> {
        let (heif, handle) = (self.heif, self.handle.object);
        unsafe {
            let mut icc = vec![0; (heif.image_handle_get_raw_color_profile_size)(handle)];
            (heif.image_handle_get_raw_color_profile)(handle, icc.as_mut_ptr()).check().map_or_default(|()| icc)
        }
    }

    pub fn code_points(&self) -> Option<(u8, u8)> {
        self.heif.code_points(&self.handle, self.heif.image_handle_get_nclx_color_profile)
    }

    pub fn decode(&self) -> Result<Decoded<'a>, Error> {
        let (heif, handle) = (self.heif, self.handle.object);
        unsafe {
            let (layout, chroma) = match (heif.image_handle_has_alpha_channel)(handle) {
                0 => (Layout::Rgb, CHROMA_INTERLEAVED_RGB),
                _ => (Layout::Rgba, CHROMA_INTERLEAVED_RGBA),
            };
            let (mut object, mut stride) = (ptr::null_mut(), 0);
            (heif.decode_image)(handle, &mut object, COLORSPACE_RGB, chroma, ptr::null_mut()).check()?;
            let image = Owned { object, free: heif.image_release };
            let plane = (heif.image_get_plane_readonly)(object, CHANNEL_INTERLEAVED, &mut stride);
            if plane.is_null() {
                return Err(Error::corrupt("it decodes to no pixels"));
            }
            let side = |get: unsafe extern "C" fn(Object, c_int) -> c_int| get(object, CHANNEL_INTERLEAVED) as u32;
            let size = Size::new(side(heif.image_get_width), side(heif.image_get_height));
            limits::check_size(size)?;
            let samples = slice::from_raw_parts(plane, stride as usize * size.height as usize);
            Ok(Decoded { heif, image, size, layout, samples, stride: stride as usize })
        }
    }
}

pub struct Decoded<'a> {
    heif: &'a Libheif,
    image: Owned,
    pub size: Size,
    layout: Layout,
    /// Owned by `image`, so it must not leave this struct.
    samples: &'a [u8],
    stride: usize,
}

impl Decoded<'_> {
    pub fn shrunk(&self) -> Raster {
        Shrinker::whole(self.size, self.layout, self.samples, self.stride)
    }

    /// What the coded stream says, for a container that says nothing.
    pub fn code_points(&self) -> Option<(u8, u8)> {
        self.heif.code_points(&self.image, self.heif.image_get_nclx_color_profile)
    }
}
