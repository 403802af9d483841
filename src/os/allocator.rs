//! The binary's allocator. A call makes many small blocks, for which mimalloc is fastest. Large ones
//! go to the system, which grows them in place and gives them back when they are freed.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

pub struct BySize;

const LARGEST_SMALL: usize = 4096;

fn is_small(size: usize) -> bool {
    size <= LARGEST_SMALL
}

// SAFETY: a block's size decides who allocates it, and its layout repeats that size when it is
// freed. Each method passes its own contract on.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if is_small(layout.size()) { MiMalloc.alloc(layout) } else { System.alloc(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            if is_small(layout.size()) {
                MiMalloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if !is_small(layout.size()) && !is_small(size) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
