//! The arguments and the parts of the resources that install a chart.

mod any_release;
mod arguments;
pub mod candidates;
pub mod catalog;
mod described;
mod import;
mod install;
mod installation;
mod release;
mod review;
mod values;

pub use any_release::{AnyRelease, FoundRelease, ReleaseArguments, role_arns};
pub use arguments::{
    ChartName, ChartVersion, Namespace, ReleaseName, ServiceAccountName, ValuesYaml, VersionRange,
    check_login, login,
};
pub use described::PlacedController;
pub use import::{ImportedInstallation, ReleaseImport};
pub use install::Install;
pub use installation::{Installation, Installed};
pub use values::{at_pointer, merged};
