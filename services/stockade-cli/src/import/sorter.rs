//! Holds any number of values in bounded memory, in temporary files that vanish with the process.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, Write},
    marker::PhantomData,
};

use anyhow::Context;
use serde::{Serialize, de::DeserializeOwned};

/// How many values are sorted in memory at a time.
const RUN_LENGTH: usize = 100_000;
const NO_ROOM: &str = "cannot write a temporary file; set TMPDIR to a folder with room";

/// Values that are read back in the order in which they were written.
pub struct Tape<T> {
    file: BufWriter<File>,
    values: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Tape<T> {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile().context(NO_ROOM)?),
            values: PhantomData,
        })
    }

    pub fn push(&mut self, value: &T) -> anyhow::Result<()> {
        serde_json::to_writer(&mut self.file, value).context(NO_ROOM)?;
        self.file.write_all(b"\n").context(NO_ROOM)
    }

    pub fn play(self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<T>>> {
        let mut file = self.file.into_inner().context(NO_ROOM)?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
    }
}

/// Values that are read back in ascending order.
pub struct Sorter<T> {
    unsorted: Vec<T>,
    runs: Vec<Tape<T>>,
    count: u64,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { unsorted: Vec::new(), runs: Vec::new(), count: 0 }
    }
}

impl<T: Ord + Serialize + DeserializeOwned> Sorter<T> {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn push(&mut self, value: T) -> anyhow::Result<()> {
        self.unsorted.push(value);
        self.count += 1;
        if self.unsorted.len() == RUN_LENGTH { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> anyhow::Result<()> {
        self.unsorted.sort_unstable();
        let mut run = Tape::new()?;
        self.unsorted.drain(..).try_for_each(|value| run.push(&value))?;
        self.runs.push(run);
        Ok(())
    }

    pub fn sorted(mut self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<T>>> {
        self.spill()?;
        let mut runs = self.runs.into_iter().map(Tape::play).collect::<Result<Vec<_>, _>>()?;
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next().transpose()?.map(|value| Reverse((value, index))));
        }
        Ok(std::iter::from_fn(move || {
            let Reverse((least, index)) = heads.pop()?;
            Some(runs[index].next().transpose().map(|next| {
                heads.extend(next.map(|value| Reverse((value, index))));
                least
            }))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_from_several_runs_come_back_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut values: Vec<_> = (0..RUN_LENGTH * 2 + 7).map(|_| random.u16(..)).collect();
        let mut sorter = Sorter::default();
        values.iter().try_for_each(|value| sorter.push(*value)).unwrap();
        assert_eq!((sorter.runs.len(), sorter.unsorted.len()), (2, 7));
        values.sort_unstable();
        assert_eq!(sorter.sorted().unwrap().map(Result::unwrap).collect::<Vec<_>>(), values);
    }
}
