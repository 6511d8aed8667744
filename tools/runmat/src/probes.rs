//! The part of libtensortrace.h that a VM needs.

use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::marker::PhantomData;
use std::ptr::null;

const COMPONENT_VM: u64 = 1 << 39;

#[derive(Clone, Copy)]
pub enum Kind {
    Var = 16,
    Call = 17,
}

#[repr(i32)]
enum ItemType {
    Nothing = 0,
    Input = 1,
    Output = 2,
    Text = 3,
    Int = 4,
}

#[repr(C)]
pub struct Item<'a> {
    item_type: ItemType,
    dtype: i32,
    count: i64,
    key: *const c_char,
    text: *const c_char,
    data: *const c_void,
    numbers: *const i64,
    strides: *const i64,
    integer: i64,
    real: f64,
    borrowed: PhantomData<&'a ()>,
}

extern "C" {
    fn tensortrace_listening() -> c_int;
    fn tensortrace_wants(kind: c_int, components: u64) -> c_int;
    fn tensortrace_wants_var(var: i64) -> c_int;
    fn tensortrace_event(
        runtime: *const c_char,
        kind: c_int,
        components: u64,
        name: *const c_char,
        items: *const Item,
        count: c_int,
    );
    fn tensortrace_batch_begin();
    fn tensortrace_batch_end();
}

impl<'a> Item<'a> {
    pub const NOTHING: Self = Item {
        item_type: ItemType::Nothing,
        dtype: 0,
        count: 0,
        key: null(),
        text: null(),
        data: null(),
        numbers: null(),
        strides: null(),
        integer: 0,
        real: 0.0,
        borrowed: PhantomData,
    };

    pub fn int(key: &'a CStr, integer: i64) -> Self {
        Item {
            item_type: ItemType::Int,
            key: key.as_ptr(),
            integer,
            ..Self::NOTHING
        }
    }

    pub fn text(key: &'a CStr, text: &'a CStr) -> Self {
        Item {
            item_type: ItemType::Text,
            key: key.as_ptr(),
            text: text.as_ptr(),
            ..Self::NOTHING
        }
    }

    /// A tensor of which only the shape, if that, is known.
    pub fn tensor(written: bool, device: &'a CStr, shape: Option<&'a [i64]>) -> Self {
        Item {
            item_type: if written {
                ItemType::Output
            } else {
                ItemType::Input
            },
            text: device.as_ptr(),
            count: shape.map_or(-1, |shape| shape.len() as i64),
            numbers: shape.map_or(null(), <[i64]>::as_ptr),
            ..Self::NOTHING
        }
    }
}

pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub fn listening() -> bool {
    // SAFETY: it takes no pointers, nor do the next two.
    unsafe { tensortrace_listening() != 0 }
}

pub fn wants(kind: Kind) -> bool {
    unsafe { tensortrace_wants(kind as c_int, COMPONENT_VM) != 0 }
}

pub fn wants_var(var: i64) -> bool {
    unsafe { tensortrace_wants_var(var) != 0 }
}

pub fn event(kind: Kind, name: &CStr, items: &[Item]) {
    let (runtime, count) = (c"runmat".as_ptr(), items.len() as c_int);
    // SAFETY: each item borrows what it points to, and the library keeps no pointer.
    unsafe {
        tensortrace_event(
            runtime,
            kind as c_int,
            COMPONENT_VM,
            name.as_ptr(),
            items.as_ptr(),
            count,
        )
    }
}

/// Runs `work` with this thread's events sharing traps, which makes each several times cheaper. They
/// reach the tracer late, at the latest when `work` returns, so do not wait for input inside it.
pub fn batched<T>(work: impl FnOnce() -> T) -> T {
    struct Scope;

    impl Drop for Scope {
        fn drop(&mut self) {
            unsafe { tensortrace_batch_end() }
        }
    }

    // SAFETY: the scope ends on this thread, even in a panic.
    unsafe { tensortrace_batch_begin() };
    let _scope = Scope;
    work()
}
