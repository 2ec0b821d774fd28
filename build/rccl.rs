//! The functions of RCCL that have more to them than their arguments.

use crate::description::{Function, camel_case};

/// Whether its begin event starts with the fields of an exchange, what it has between those and the
/// arguments, and what its end event has after the result.
pub fn fields(function: &Function) -> (bool, [Vec<(&'static str, &'static str)>; 2]) {
    let (from, to) = (("launches_from", "u64"), ("launches_to", "u64"));
    match function.does().unwrap_or_default() {
        "exchange" => (true, [vec![("agent_id", "i32"), from], vec![to]]),
        "close_group" => (false, [vec![from], vec![to]]),
        "join" | "split" => (true, [vec![], vec![]]),
        _ => (false, [vec![], vec![]]),
    }
}

/// The `Task` that its wrapper is given.
pub fn task(function: &Function) -> String {
    let has = |name: &str| function.arguments.iter().any(|(known, _)| known == name);
    let does = function.does().unwrap_or_default();
    let members = match does {
        "exchange" => {
            let peer = ["root", "peer"].into_iter().find(|name| has(name));
            format!(
                "pattern: Pattern::{}, count: c_{}, datatype: c_datatype, peer: {}, comm: c_comm, stream: c_stream",
                camel_case(function.get("operation").unwrap_or_default()),
                function.get("count").unwrap_or_default(),
                peer.map_or("NO_PEER".into(), |name| format!("c_{name}")),
            )
        }
        "join" => {
            let id = if has("commIds") { "c_commIds" } else { "&raw const c_commId as u64" };
            format!("newcomm: c_newcomm, size: c_nranks, rank: c_rank, unique_id: {id}")
        }
        "create_all" => "newcomm: c_newcomm, size: c_ndev".into(),
        "split" => "comm: c_comm, color: c_color, newcomm: c_newcomm".into(),
        "shrink" => {
            "comm: c_comm, excluded: c_excluded, count: c_nexcluded, newcomm: c_newcomm".into()
        }
        "destroy" => "comm: c_comm".into(),
        _ => String::new(),
    };
    format!("rccl::{} {{ {members} }}", camel_case(does))
}
