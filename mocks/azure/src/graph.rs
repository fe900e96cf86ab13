//! Resource Graph, over the VMs and the NICs.

use serde_json::json;

use crate::{
    NODE_RESOURCE_GROUP, SUBSCRIPTION,
    http::{Answer, PAGE, Reply, Request, text},
    query,
    state::State,
};

pub(crate) fn resources(state: &State, request: &Request) -> Answer {
    let in_scope = request.body["subscriptions"].as_array().is_none_or(|ids| ids.contains(&json!(SUBSCRIPTION)));
    let mut rows: Vec<_> = state.vms.values().chain(state.nics.values()).filter(|_| in_scope).cloned().collect();
    for row in &mut rows {
        // The graph changes the case of types and groups, and IDs may have a group in upper case.
        row["type"] = text(&row["type"]).to_lowercase().into();
        row["id"] = text(&row["id"]).replace(NODE_RESOURCE_GROUP, &NODE_RESOURCE_GROUP.to_uppercase()).into();
        (row["resourceGroup"], row["subscriptionId"]) =
            (NODE_RESOURCE_GROUP.to_lowercase().into(), SUBSCRIPTION.into());
        row["zones"] = row["zones"].take();
    }
    let rows = query::run(text(&request.body["query"]), rows).map_err(|why| Reply::error(400, "BadRequest", why))?;
    let skip = text(&request.body["options"]["$skipToken"]).parse().unwrap_or(0);
    let data: Vec<_> = rows.iter().skip(skip).take(PAGE).collect();
    let mut body = json!({"totalRecords": rows.len(), "count": data.len(), "data": data, "facets": [], "resultTruncated": "false"});
    if skip + PAGE < rows.len() {
        // Results without the `id` column cannot be paged.
        match rows[0].get("id") {
            Some(_) => body["$skipToken"] = (skip + PAGE).to_string().into(),
            None => body["resultTruncated"] = "true".into(),
        }
    }
    Ok(Reply::ok(body))
}
