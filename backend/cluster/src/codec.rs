//! Adds our node and our functions to what Ballista can send.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use limna_query::cluster::{Functions, Plan, STORE_URL};

use crate::step::StepExec;

/// No message of Protocol Buffers, which Ballista's nodes are, starts with it.
const OWN: u8 = 0;

#[derive(Debug)]
pub(crate) struct Codec {
    pub(crate) functions: Functions,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let functions = Functions::new()?;
        // A scan is only read with a store at hand, also where it never runs.
        let (url, nothing) = (ObjectStoreUrl::parse(STORE_URL)?, Arc::new(object_store::memory::InMemory::new()));
        functions.session().runtime_env().register_object_store(url.as_ref(), nothing);
        Ok(Arc::new(Self { functions, ballista: Default::default() }))
    }

    pub(crate) fn encode(&self, plan: &Plan) -> Result<Vec<u8>> {
        Ok(physical_plan_to_bytes_with_extension_codec(Arc::clone(plan), self)?.into())
    }

    /// Fails unless a worker could read it.
    pub(crate) fn check(&self, plan: &Plan) -> Result<()> {
        let context = self.functions.session().task_ctx();
        physical_plan_from_bytes_with_extension_codec(&self.encode(plan)?, &context, self).map(drop)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let ([OWN, role @ ..], [input]) = (bytes, inputs) else {
            return self.ballista.try_decode(bytes, inputs, context, converter);
        };
        let role = serde_json::from_slice(role).map_err(|cause| internal_datafusion_err!("{cause}"))?;
        Ok(StepExec::over(Arc::clone(input), role))
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(step) = node.downcast_ref::<StepExec>() else {
            return self.ballista.try_encode(node, bytes, converter);
        };
        bytes.push(OWN);
        serde_json::to_writer(bytes, &step.role).map_err(|cause| internal_datafusion_err!("{cause}"))
    }

    fn try_decode_udf(&self, name: &str, mark: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.functions.scalar(name, mark)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.functions.mark(function).map(|mark| bytes.extend(mark))
    }

    fn try_decode_udaf(&self, name: &str, mark: &[u8]) -> Result<Arc<AggregateUDF>> {
        self.functions.aggregate(name, mark)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        self.functions.mark_of_aggregate(function).map(|mark| bytes.extend(mark))
    }
}
