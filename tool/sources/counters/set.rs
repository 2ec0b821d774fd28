//! Counters that one GPU collects together, and the step from the SDK's records to one value each.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::abi::{self, Record};
use super::gpus::Gpu;
use super::name::CounterName;
use super::sdk::{Counter, Dimension, Result, Sdk};

pub struct CounterSet {
    sdk: &'static Sdk,
    config: u64,
    columns: Vec<Column>,
    /// For each record id seen so far, the columns that it adds to.
    routes: FxHashMap<u64, Vec<usize>>,
}

struct Column {
    counter: Counter,
    /// The one instance that is wanted, counted through these dimensions with the last fastest.
    instance: Option<(usize, Vec<Dimension>)>,
}

impl Column {
    fn new(sdk: &Sdk, name: &CounterName, counter: Counter) -> Result<Self> {
        let CounterName::Instance(base, index) = name else {
            return Ok(Self { counter, instance: None });
        };
        let dimensions = sdk.dimensions(&counter)?;
        let count: usize = dimensions.iter().map(|dimension| dimension.size).product();
        if *index >= count {
            let last = count - 1;
            return Err(format!("there is no {name}: the last instance is {base}[{last}]").into());
        }
        Ok(Self { counter, instance: Some((*index, dimensions)) })
    }

    fn wants_instance(&self, sdk: &Sdk, record: &Record) -> Result<bool> {
        let Some((wanted, dimensions)) = &self.instance else { return Ok(true) };
        let mut index = 0;
        for &dimension in dimensions {
            index = index * dimension.size + sdk.position_of(record, dimension)?;
        }
        Ok(index == *wanted)
    }
}

fn columns(sdk: &Sdk, gpu: &Gpu, names: &[CounterName]) -> Result<Vec<Column>> {
    let counters = gpu.resolve(sdk, names)?;
    names.iter().zip(counters).map(|(name, counter)| Column::new(sdk, name, counter)).collect()
}

fn create_config<'a>(
    sdk: &Sdk,
    gpu: &Gpu,
    columns: impl Iterator<Item = &'a Column>,
) -> Result<u64> {
    let mut ids: Vec<u64> = columns.map(|column| column.counter.id).collect();
    ids.sort_unstable();
    ids.dedup();
    sdk.create_config(&gpu.agent, &ids)
}

impl CounterSet {
    pub fn new(sdk: &'static Sdk, gpu: &Gpu, names: &[CounterName]) -> Result<Self> {
        let columns = columns(sdk, gpu, names)?;
        let config = create_config(sdk, gpu, columns.iter())?;
        Ok(Self { sdk, config, columns, routes: FxHashMap::default() })
    }

    pub fn config(&self) -> u64 {
        self.config
    }

    /// One for each name. That of a basic counter is empty.
    pub fn expressions(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.counter.expression.as_str())
    }

    /// One value for each name. A counter with no record is NaN, never a zero that looks measured.
    pub fn values(&mut self, records: &[Record]) -> Result<Vec<f64>> {
        let mut sums = vec![None; self.columns.len()];
        for record in records {
            let route = match self.routes.entry(record.id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(route(self.sdk, &self.columns, record)?),
            };
            for &column in &*route {
                *sums[column].get_or_insert(0.0) += record.counter_value;
            }
        }
        Ok(sums.into_iter().map(|sum| sum.unwrap_or(f64::NAN)).collect())
    }

    pub fn destroy(self) -> Result<()> {
        self.sdk.destroy_config(self.config)
    }
}

fn route(sdk: &Sdk, columns: &[Column], record: &Record) -> Result<Vec<usize>> {
    let name = sdk.counter_of(record)?.name;
    let mut route = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        if column.counter.name == name && column.wants_instance(sdk, record)? {
            route.push(position);
        }
    }
    Ok(route)
}

/// Whether an event that is given by number may be one that the counter `other` uses too. The SDK
/// aborts the program over that, and does not tell which events its counters are.
fn may_repeat(event: &CounterName, other: &CounterName, counter: &Counter) -> bool {
    match (event, other) {
        (_, CounterName::Event(..)) => false,
        (CounterName::Event(block, _), _) => {
            counter.block == *block || !counter.expression.is_empty()
        }
        _ => false,
    }
}

/// Divides `names` into groups that every one of the GPUs can collect at once. Each name joins the
/// first group with room for it.
pub fn split(sdk: &Sdk, gpus: &[Gpu], names: &[CounterName]) -> Result<Vec<Vec<CounterName>>> {
    let resolved: Vec<_> =
        gpus.iter().map(|gpu| columns(sdk, gpu, names)).collect::<Result<_>>()?;
    let fits = |group: &[usize]| -> Result<bool> {
        for (gpu, columns) in gpus.iter().zip(&resolved) {
            let clash = |&a: &usize| {
                group.iter().any(|&b| may_repeat(&names[a], &names[b], &columns[b].counter))
            };
            if group.iter().any(clash) {
                return Ok(false);
            }
            match create_config(sdk, gpu, group.iter().map(|&position| &columns[position])) {
                Ok(config) => sdk.destroy_config(config)?,
                Err(error) if error.status == Some(abi::EXCEEDS_HW_LIMIT) => return Ok(false),
                Err(error) => {
                    let newest = &names[group[group.len() - 1]];
                    return Err(format!("GPU {} cannot count {newest}: {error}", gpu.index).into());
                }
            }
        }
        Ok(true)
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    'names: for (position, name) in names.iter().enumerate() {
        for group in &mut groups {
            if fits(&[group.as_slice(), &[position]].concat())? {
                group.push(position);
                continue 'names;
            }
        }
        if !fits(&[position])? {
            return Err(format!("{name} alone needs more counters than the hardware has").into());
        }
        groups.push(vec![position]);
    }
    let named = |group: Vec<usize>| group.into_iter().map(|at| names[at].clone()).collect();
    Ok(groups.into_iter().map(named).collect())
}
