//! What stages report while they work. They never print.

use std::fmt;

/// A piece of work that takes time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Waiting for another command on the same task.
    Waiting,
    /// Pulling an image.
    Pulling,
    /// Building an image from a Dockerfile.
    Imaging,
    /// Unpacking an image to a folder.
    Unpacking,
    /// Importing a folder into Docker as an image.
    Importing,
    /// Fetching the source and its dependencies.
    Fetching,
    /// Building the original.
    Building,
    /// Building an instrumented variant of the original.
    Instrumenting,
    /// Looking for other copies of the program among the toolchains.
    Surveying,
    /// Trying the routes to the original.
    Probing,
    /// Reading every file that a solver can.
    Reading,
    /// Running the project's own tests, to record their calls.
    Testing,
    /// Searching for inputs.
    Searching,
    /// Asking a model for inputs.
    Consulting,
    /// Making the inputs found smaller.
    Shrinking,
    /// Recording what the original does.
    Recording,
    /// Running cases again, to lint them.
    Linting,
    /// Measuring line coverage.
    Measuring,
    /// Building the original with sanitizers.
    Sanitizing,
    /// Building the original with mutants in it.
    Mutating,
    /// Running the suite on mutants.
    Killing,
    /// Searching for inputs that kill mutants.
    Hunting,
    /// Running the suite on the rebuilt original, and on dummies.
    Verifying,
    /// Checking that the original passes its suite in this environment.
    Replaying,
    /// Running the submission's `compile.sh`.
    Compiling,
    /// Running the suite on the rewrite.
    Judging,
    /// Searching for inputs on which two programs differ.
    Comparing,
    /// Judging the submissions of a run.
    Evaluating,
    /// Downloading a task's tests.
    Downloading,
    /// Following a job array on a cluster.
    Scheduling,
    /// Running an agent on tasks.
    Solving,
    /// Running a patch task's hidden tests on a patch.
    Patching,
    /// Running those tests on the real fix.
    Confirming,
    /// Searching a patch task's cleanroom for its answer.
    Inspecting,
    /// Running a patch task's set-up, to keep what it makes.
    Preparing,
    /// Looking for what a patch task's tests need and its statement lacks.
    Deriving,
    /// Running a patch task's tests on wrong variants of the real fix.
    Varying,
    /// Making tasks of a repository's commits.
    Harvesting,
    /// Asking a model for reviews.
    Reviewing,
}

/// News from a stage.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A piece of work began, and the one before it has ended.
    Started(Stage),
    /// The current piece of work has come this far.
    #[non_exhaustive]
    Progress {
        /// Cases done.
        done: usize,
        /// Cases in all.
        total: usize,
    },
    /// The automatic choice of engine was made.
    #[non_exhaustive]
    Chose {
        /// `native` or `docker`.
        engine: &'static str,
        /// Why the engine is not the native one. Unescaped.
        reason: Option<String>,
    },
    /// A download has come this far.
    #[non_exhaustive]
    Downloaded {
        /// Bytes received.
        done: u64,
        /// Bytes in the parts begun so far.
        total: u64,
    },
    /// Something happened that the user should know of, such as a file being moved aside.
    /// Unescaped.
    Warned(String),
    /// The last line that an image's build has printed. Unescaped.
    Printed(String),
    /// An audit has read this much.
    #[non_exhaustive]
    Read {
        /// Files read.
        files: u64,
    },
    /// The search has come this far.
    #[non_exhaustive]
    Searched {
        /// Runs made.
        execs: u64,
        /// Inputs kept.
        kept: usize,
        /// Distinct edges taken.
        edges: usize,
    },
    /// The search for inputs that kill mutants has come this far.
    #[non_exhaustive]
    Hunted {
        /// Runs made.
        execs: u64,
        /// Mutants that nothing has killed yet.
        alive: usize,
    },
    /// The search for differences has come this far.
    #[non_exhaustive]
    Compared {
        /// Inputs tried.
        inputs: u64,
        /// Causes of difference found.
        found: usize,
    },
    /// One of many tasks has its turn, so the stages that follow are its own.
    #[non_exhaustive]
    Began {
        /// Its name. Unescaped.
        task: String,
    },
    /// One of many tasks is done with.
    #[non_exhaustive]
    Finished {
        /// Its name. Unescaped.
        task: String,
        /// What came of it, in a few words.
        news: String,
        /// Tasks done.
        done: usize,
        /// Tasks to do in all.
        total: usize,
    },
    /// A cluster's scheduler has taken a job array.
    #[non_exhaustive]
    Submitted {
        /// The scheduler's name.
        scheduler: &'static str,
        /// The job's id. Unescaped.
        job: String,
        /// How many array tasks it has.
        shards: usize,
    },
    /// Array tasks have ended with no answer, and are submitted again.
    #[non_exhaustive]
    Resubmitted {
        /// Their numbers.
        shards: Vec<usize>,
    },
    /// A model has replied.
    #[non_exhaustive]
    Consulted {
        /// Tokens used so far.
        tokens: u64,
        /// Its inputs kept so far.
        kept: usize,
    },
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Waiting => "waiting for another command on this task",
            Self::Pulling => "pulling the image",
            Self::Imaging => "building the image, once",
            Self::Unpacking => "unpacking the image, once",
            Self::Importing => "importing the image into Docker, once",
            Self::Fetching => "fetching the source",
            Self::Building => "building the original",
            Self::Instrumenting => "building with coverage",
            Self::Surveying => "looking for other copies of the program, once",
            Self::Probing => "trying each route to the original",
            Self::Reading => "searching every readable file",
            Self::Testing => "recording the project's own tests",
            Self::Searching => "searching for inputs",
            Self::Consulting => "asking the model for inputs",
            Self::Shrinking => "shrinking the inputs",
            Self::Recording => "recording the original",
            Self::Linting => "linting the cases",
            Self::Measuring => "measuring line coverage",
            Self::Sanitizing => "building with sanitizers",
            Self::Mutating => "building with mutants",
            Self::Killing => "running the suite on each mutant",
            Self::Hunting => "searching for inputs that kill mutants",
            Self::Verifying => "running the suite on the rebuilt original, and on dummies",
            Self::Replaying => {
                "replaying the suite on the original, as this environment is new to it"
            }
            Self::Compiling => "running compile.sh",
            Self::Patching => "running the hidden tests",
            Self::Confirming => "running the hidden tests on the real fix",
            Self::Inspecting => "searching the cleanroom for the answer",
            Self::Preparing => "running the task's set-up, once",
            Self::Deriving => "looking for what the tests need and the statement lacks",
            Self::Varying => "running the hidden tests on wrong variants of the fix",
            Self::Harvesting => "trying the commits",
            Self::Reviewing => "asking the model for its review",
            Self::Judging => "running the cases",
            Self::Comparing => "searching for differences",
            Self::Evaluating => "judging the submissions",
            Self::Downloading => "downloading tests, once",
            Self::Scheduling => "waiting for the cluster",
            Self::Solving => "running the agent",
        })
    }
}
