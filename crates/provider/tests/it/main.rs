mod conformance;
mod version_1_0;
