//! Large tables that are read at random. Without huge pages they spend most of their time on TLB misses.

#![allow(unsafe_code)]

pub fn prefer_huge_pages<T>(table: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = table.as_ptr() as usize;
    let whole_pages = start.next_multiple_of(HUGE_PAGE)
        ..(start + table.capacity() * size_of::<T>()) / HUGE_PAGE * HUGE_PAGE;
    if !whole_pages.is_empty() {
        // SAFETY: the range lies in the table's own allocation, and the advice changes no content.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(
                whole_pages.start as *mut libc::c_void,
                whole_pages.len(),
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

/// An empty table with room for `capacity` entries.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let table = Vec::with_capacity(capacity);
    prefer_huge_pages(&table);
    table
}

pub fn filled<T: Clone + Default>(length: usize) -> Vec<T> {
    let mut table = with_capacity(length);
    table.resize(length, T::default());
    table
}
