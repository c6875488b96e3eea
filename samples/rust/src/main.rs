use std::ffi::{c_char, c_int, c_void, CStr};
use std::ptr::null_mut;

// As libaxpy.h declares them.
extern "C" {
    fn axpy(x: *const f32, y: *mut f32, alpha: f32, n: i64, stream: *mut c_void) -> c_int;
    fn axpy_error(status: c_int) -> *const c_char;
}

#[cfg(not(feature = "cpu"))]
mod device {
    extern "C" {
        fn cudaMallocManaged(address: *mut *mut f32, bytes: usize, flags: u32) -> i32;
        fn cudaDeviceSynchronize() -> i32;
    }

    /// Memory that both the host and the GPU can use.
    pub fn allocate(n: usize) -> *mut f32 {
        let mut address = std::ptr::null_mut();
        assert_eq!(unsafe { cudaMallocManaged(&mut address, 4 * n, 1) }, 0, "no GPU memory");
        address
    }

    pub fn wait() {
        assert_eq!(unsafe { cudaDeviceSynchronize() }, 0);
    }
}

#[cfg(feature = "cpu")]
mod device {
    pub fn allocate(n: usize) -> *mut f32 {
        unsafe { std::alloc::alloc(std::alloc::Layout::from_size_align(4 * n, 16).unwrap()).cast() }
    }

    pub fn wait() {}
}

fn main() {
    let n = 100_003;
    let (x, y) = (device::allocate(n), device::allocate(n));
    unsafe {
        for i in 0..n {
            x.add(i).write(i as f32);
            y.add(i).write(1.0);
        }
        let status = axpy(x, y, 3.0, n as i64, null_mut());
        assert_eq!(status, 0, "{:?}", CStr::from_ptr(axpy_error(status)));
        device::wait();
        assert!((0..n).all(|i| *y.add(i) == 3.0 * i as f32 + 1.0));
    }
    println!("axpy is right");
}
