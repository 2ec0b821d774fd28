//! The functions whose calls can be recorded.

use std::borrow::Cow;

use rocprof_rs::format::{api, ioctls};
use rocprof_rs::settings::Domains;
use wildmatch::WildMatch;

/// The name of each, with the domains of its API.
pub fn all() -> impl Iterator<Item = (Cow<'static, str>, Domains)> {
    let of_apis = api::FUNCTIONS.iter().map(|one| (one.name.into(), Domains::of_api(one.api)));
    of_apis.chain(ioctls::REQUESTS.iter().map(|request| (request.function().into(), Domains::KFD)))
}

/// The domains of the APIs that have a function whose name matches.
pub fn matched_by(glob: &str) -> Domains {
    let glob = WildMatch::new(glob);
    all().filter(|(name, _)| glob.matches(name)).map(|(_, domains)| domains).collect()
}
