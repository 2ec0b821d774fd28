//! The rules about kernels and the driver.
