//! Provider functions, which turn arguments into a value without the provider block or a network.

use std::marker::PhantomData;

use eks_engine::Result;
use eks_plugin::schema::Schema;
use eks_plugin::{Configurable, Diagnostics, Function, RESULT, Value};

use super::report::report;
use crate::schema::{Argument, Attribute, Follows, Output, Type, decode, terraform_schema, validate};

/// A function, as the struct of its parameters in their order.
pub trait FunctionType: Argument + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Describes the result.
    const RETURNS: &str;

    type Result: Output;

    fn call(self) -> Result<Self::Result>;
}

/// Serves the function `F` to Terraform.
pub struct Call<F>(PhantomData<F>);

impl<F> Default for Call<F> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<F: FunctionType> Configurable for Call<F> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn schema(&self) -> Schema {
        let mut result = Attribute::new(RESULT, F::RETURNS, <F::Result as Output>::value_type());
        (result.settable, result.computed) = (false, Some(Follows::default()));
        terraform_schema(F::DESCRIPTION, &Type::Object([F::value_type().attributes(), &[result]].concat()))
    }

    fn validate(&self, arguments: &Value, diagnostics: &mut Diagnostics) {
        validate::<F>(arguments, diagnostics);
    }
}

impl<F: FunctionType> Function for Call<F> {
    fn parameters(&self) -> Vec<&'static str> {
        F::value_type().attributes().iter().map(|parameter| parameter.name).collect()
    }

    fn call(&self, arguments: &Value, diagnostics: &mut Diagnostics) -> Value {
        // Terraform validates no call beforehand.
        self.validate(arguments, diagnostics);
        let function = diagnostics.errors.is_empty().then(|| decode::<F>(arguments, diagnostics)).flatten();
        let Some(function) = function else { return Value::Null };
        let result = function.call().map_err(|error| report(diagnostics, "call", F::NAME, error));
        result.map(|result| result.encode()).unwrap_or_default()
    }
}
