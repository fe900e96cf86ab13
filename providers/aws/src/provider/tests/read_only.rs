use super::*;

#[tokio::test]
async fn a_read_only_provider_sends_no_change_whatever_it_is_asked() {
    let world = World::new();
    let (mut provider, class) = world.ready(json!({})).await;
    provider.create(&claim("first", &[]), &class).await.unwrap();
    provider.api.is_read_only = true;
    world.aws.account().calls.clear();
    let outcomes = [
        provider.create(&claim("second", &[]), &class).await.map(drop),
        provider.delete(&claim("first", &[])).await,
        provider.release(&class).await,
        provider.interruptions().await.map(drop),
    ];
    for outcome in outcomes {
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains("only observing")), "{outcome:?}");
    }
    for call in &world.aws.account().calls {
        let reads = ["Describe", "Get", "List"].iter().any(|verb| call.action.starts_with(verb));
        assert!(reads || call.parameters["DryRun"] == true, "{}", call.action);
    }
}
