//! A slab allocator for packets and connections, which are created and freed by the million.

use std::ops::{Index, IndexMut};

use crate::model::units::index32;

/// Items by number. The number freed last is used first, while its memory is still in the cache.
#[derive(Debug)]
pub(super) struct Pool<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T> Pool<T> {
    pub(super) fn new() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }

    #[inline]
    pub(super) fn insert(&mut self, item: T) -> u32 {
        let Some(id) = self.free.pop() else {
            self.items.push(item);
            return index32(self.items.len() - 1);
        };
        self[id] = item;
        id
    }

    #[inline]
    pub(super) fn remove(&mut self, id: u32) {
        self.free.push(id);
    }

    /// The item that the next insertion will replace, whose allocations can be taken over.
    #[inline]
    pub(super) fn next_reused(&mut self) -> Option<&mut T> {
        self.items.get_mut(*self.free.last()? as usize)
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }
}
