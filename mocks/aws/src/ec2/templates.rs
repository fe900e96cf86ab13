//! Launch templates, each with one version.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{listing::Listing, once, stop_if_dry, tag_set, tags_for};
use crate::{
    Account, Template,
    query::{items, text},
    reply::{Refusal, Reply, time},
};

const UNKNOWN_ID: &str = "InvalidLaunchTemplateId.NotFound";
const UNKNOWN_NAME: &str = "InvalidLaunchTemplateName.NotFoundException";

impl Template {
    fn describe(&self) -> Value {
        json!({
            "launchTemplateId": self.id,
            "launchTemplateName": self.name,
            "createTime": time(self.created),
            "defaultVersionNumber": 1,
            "latestVersionNumber": 1,
            "tagSet": tag_set(&self.tags),
        })
    }
}

pub fn find<'a>(account: &'a Account, reference: &Value) -> Reply<&'a Template> {
    let mut templates = account.templates.iter();
    let (found, code) = match (reference["LaunchTemplateId"].as_str(), reference["LaunchTemplateName"].as_str()) {
        (Some(id), None) => (templates.find(|template| template.id == id), UNKNOWN_ID),
        (None, Some(name)) => (templates.find(|template| template.name == name), UNKNOWN_NAME),
        _ => return Err(Refusal::malformed("InvalidParameterCombination", "give a template's ID or its name")),
    };
    found.ok_or_else(|| Refusal::new(code, "The specified launch template does not exist."))
}

pub fn user_data(data: &Value) -> Reply<String> {
    let bytes = BASE64_STANDARD.decode(text(&data["UserData"]));
    let bytes =
        bytes.map_err(|_| Refusal::malformed("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data."))?;
    if bytes.len() > 16384 {
        return Err(Refusal::new("InvalidUserData.Malformed", "User data is limited to 16384 bytes."));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub fn create(account: &mut Account, request: &Value) -> Reply {
    once(account, "CreateLaunchTemplate", request, |account, request| {
        stop_if_dry(request)?;
        let (name, data) = (text(&request["LaunchTemplateName"]), request["LaunchTemplateData"].clone());
        if !(3..=128).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "().-/_".contains(c))
        {
            return Err(Refusal::malformed("InvalidLaunchTemplateName.MalformedException", name));
        }
        if account.templates.iter().any(|template| template.name == name) {
            return Err(Refusal::new(
                "InvalidLaunchTemplateName.AlreadyExistsException",
                "Launch template name already in use.",
            ));
        }
        if data["NetworkInterface"].is_array() && data["SecurityGroupId"].is_array() {
            return Err(Refusal::malformed(
                "InvalidParameterCombination",
                "with interfaces, the groups belong to them",
            ));
        }
        user_data(&data)?;
        let (id, tags) = (account.new_id("lt"), tags_for(request, "launch-template")?);
        let template =
            account.templates.push_mut(Template { id, name: name.into(), created: Timestamp::now(), tags, data });
        Ok(json!({"launchTemplate": template.describe()}))
    })
}

pub fn delete(account: &mut Account, request: &Value) -> Reply {
    stop_if_dry(request)?;
    let deleted = find(account, request)?.clone();
    account.templates.retain(|template| template.id != deleted.id);
    Ok(json!({"launchTemplate": deleted.describe()}))
}

pub fn describe(account: &mut Account, request: &Value) -> Reply {
    let keys = &[
        ("LaunchTemplateId", "launchTemplateId", UNKNOWN_ID),
        ("LaunchTemplateName", "launchTemplateName", UNKNOWN_NAME),
    ];
    let listing = Listing { set: "launchTemplates", keys, filters: &[("launch-template-name", "launchTemplateName")] };
    // The token is the last ID and not a count, so a deletion between two pages hides no other template.
    let mut request = request.clone();
    let last_seen = request["NextToken"].take();
    let mut rest: Vec<_> = account.templates.iter().filter(|template| *template.id > *text(&last_seen)).collect();
    rest.sort_by_key(|template| &template.id);
    let mut reply = listing.reply(&request, rest.into_iter().map(Template::describe), account.page_size)?;
    if reply["nextToken"].is_string() {
        reply["nextToken"] = json!(items(&reply["launchTemplates"]).last().map(|last| &last["launchTemplateId"]));
    }
    Ok(reply)
}
