//! JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

#[derive(Debug, Clone)]
pub struct JunitCase {
    /// CI tracks a case by its name, so it must not depend on a random seed.
    pub name: String,
    pub duration: Duration,
    pub properties: Vec<(&'static str, String)>,
    /// `None` if the case passed.
    pub failure: Option<JunitFailure>,
}

#[derive(Debug, Clone)]
pub struct JunitFailure {
    pub kind: JunitFailureKind,
    /// The `type` attribute, such as the violated rule's name.
    pub type_name: String,
    pub message: String,
    pub description: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum JunitFailureKind {
    Failure,
    Error,
    Skipped,
}

/// Renders `suites`, each a name and its cases. A suite's time is the sum of its cases' durations.
pub fn render_junit(
    report_name: &str,
    suites: impl IntoIterator<Item = (String, Vec<JunitCase>)>,
) -> Result<String, SerializeError> {
    let mut report = quick_junit::Report::new(report_name);
    for (suite_name, cases) in suites {
        let mut suite = TestSuite::new(suite_name.as_str());
        suite.set_time(cases.iter().map(|case| case.duration).sum());
        for JunitCase { name, duration, properties, failure } in cases {
            let mut case = TestCase::new(name, failure.map_or_else(TestCaseStatus::success, build_status));
            case.set_classname(format!("redeal.{suite_name}")).set_time(duration);
            case.add_properties(properties.iter().map(|(name, value)| (*name, value.as_str())));
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.set_time(report.test_suites.iter().filter_map(|suite| suite.time).sum());
    // XML cannot represent U+FFFE or U+FFFF, and quick-junit does not remove them.
    Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

fn build_status(JunitFailure { kind, type_name, message, description }: JunitFailure) -> TestCaseStatus {
    let mut status = match kind {
        JunitFailureKind::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
        JunitFailureKind::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        JunitFailureKind::Skipped => TestCaseStatus::skipped(),
    };
    status.set_type(type_name).set_message(message);
    if let Some(description) = description {
        status.set_description(description);
    }
    status
}
