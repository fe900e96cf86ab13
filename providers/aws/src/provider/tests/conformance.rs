use std::{sync::Arc, time::Duration};

use serde_json::json;
use tenon_aws_mock::Owner;
use tenon_provider::{
    Call, NodeClass, Provider, Text,
    conformance::{Bench, check},
};

use super::World;

impl Bench for World {
    fn connect(&self) -> Call<'_, Arc<dyn Provider>> {
        Box::pin(async { Ok(Arc::new(self.provider().await) as Arc<dyn Provider>) })
    }

    fn class(&self) -> Call<'_, NodeClass> {
        Box::pin(async { Ok(self.ready(json!({})).await.1) })
    }

    fn count(&self) -> Call<'_, usize> {
        Box::pin(async { Ok(self.aws.account().live().len()) })
    }

    fn more_than_a_page(&self) -> usize {
        self.aws.account().page_size + 1
    }

    fn plant_foreign(&self) -> Call<'_, Vec<Text>> {
        let plant = |owner| self.aws.account().plant(owner, Duration::from_hours(1)).provider_id().into();
        let ids = [Owner::OtherCluster, Owner::NodeGroup].map(plant);
        Box::pin(async { Ok(ids.into()) })
    }

    fn sell_out(&self) -> Call<'_, ()> {
        self.aws.account().faults.sell_out("*", "*", "*");
        Box::pin(async { Ok(()) })
    }

    fn pause(&self) -> Call<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn the_provider_conforms() {
    assert_eq!(check(&World::new()).await, Ok(()));
}
