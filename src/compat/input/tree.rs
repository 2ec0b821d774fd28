//! What a JSON or YAML file holds, with the line of each part.

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Its depth, and about the bytes that it would take to write it out.
    pub fn measure(&self) -> (usize, u64) {
        let children: Vec<&Node> = match &self.value {
            Value::Null => return (0, 1),
            Value::Text(text) => return (0, 1 + text.len() as u64),
            Value::List(items) => items.iter().collect(),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
        };
        let measures = children.into_iter().map(Self::measure);
        measures.fold((1, 1), |all, child| (all.0.max(child.0 + 1), all.1 + child.1))
    }
}
