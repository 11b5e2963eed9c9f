//! The rules of what an owner sells.

mod product;

pub use product::{DeleteProduct, PutProduct};
