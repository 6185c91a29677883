package events

// WorkflowStarted begins the one run of a workflow's session. It holds all that the script depends on.
type WorkflowStarted struct {
	Name Text `json:"name"`
	// File is where the script was read from, or "" for one that a model wrote.
	File   Path `json:"file,omitempty"`
	Source Text `json:"source"`
	Meta   JSON `json:"meta"`
	Args   JSON `json:"args,omitempty"`
	// Seed and Clock are the script's random numbers and its time at the start.
	Seed  uint32  `json:"seed"`
	Clock Instant `json:"clock"`
	// Budget is the script's budget.total, or 0 for none.
	Budget int64 `json:"budget,omitempty"`
	// Reuses is an ended run whose results stand in for the calls that match.
	Reuses SessionID `json:"reuses,omitempty"`
}

// WorkflowCalled is a call of agent() or workflow(). Calls count from 0, in the order made.
type WorkflowCalled struct {
	Call int  `json:"call"`
	Kind Kind `json:"kind"`
	// Line is where the script made it.
	Line int `json:"line,omitempty"`

	// Prompt, Schema, Model, AgentType and Isolation are those of a call of agent().
	Prompt    Text          `json:"prompt,omitempty"`
	Label     Text          `json:"label,omitempty"`
	Phase     Text          `json:"phase,omitempty"`
	Schema    JSON          `json:"schema,omitempty"`
	Model     ModelRef      `json:"model,omitempty"`
	AgentType Text          `json:"agent_type,omitempty"`
	Isolation WorkspaceKind `json:"isolation,omitempty"`

	// Name, ScriptPath and Args are those of a call of workflow().
	Name       Text `json:"name,omitempty"`
	ScriptPath Text `json:"script_path,omitempty"`
	Args       JSON `json:"args,omitempty"`
	// Seed, Clock and Reuses are for the nested run's [WorkflowStarted].
	Seed   uint32    `json:"seed,omitempty"`
	Clock  Instant   `json:"clock,omitempty"`
	Reuses SessionID `json:"reuses,omitempty"`

	// Matches is 1 more than the call of the reused run that this one stands for, or 0.
	Matches int `json:"matches,omitempty"`
}

// WorkflowReturned is the result of a call. The script is given results in the order of these events.
type WorkflowReturned struct {
	Call int `json:"call"`
	// Child is the session that did the work, which for a reused result is that of an earlier run.
	Child SessionID `json:"child,omitempty"`
	// Status is that of the child, or "" if none was started. Error says why it did not complete.
	Status Status   `json:"status,omitempty"`
	Error  *Failure `json:"error,omitempty"`
	// Value is what the call gives, unless it Throws the error.
	Value  JSON `json:"value,omitempty"`
	Throws bool `json:"throws,omitempty"`
	// Spent and Clock are what budget.spent() and the clock say from here on.
	Spent int64   `json:"spent"`
	Clock Instant `json:"clock"`
	// Reused counts the agents that were not run, because an earlier run had this result.
	Reused int `json:"reused,omitempty"`
}

// WorkflowAdvanced says that all that the script does with the first Results results is recorded.
type WorkflowAdvanced struct {
	Results int `json:"results"`
}

// WorkflowPhase is a call of phase(), which starts a group of calls.
type WorkflowPhase struct {
	Title Text `json:"title"`
}

// WorkflowLogged is a line of progress, from a call of log().
type WorkflowLogged struct {
	Text Text `json:"text"`
}

// WorkflowFinished is the end of the script. Its run.finished follows once its children have ended.
type WorkflowFinished struct {
	// Status is cancelled for a workflow that was stopped.
	Status Status   `json:"status"`
	Result JSON     `json:"result,omitempty"`
	Error  *Failure `json:"error,omitempty"`
}

// Type implements [Payload].
func (WorkflowStarted) Type() Type { return TypeWorkflowStarted }

// Type implements [Payload].
func (WorkflowCalled) Type() Type { return TypeWorkflowCalled }

// Type implements [Payload].
func (WorkflowReturned) Type() Type { return TypeWorkflowReturned }

// Type implements [Payload].
func (WorkflowAdvanced) Type() Type { return TypeWorkflowAdvanced }

// Type implements [Payload].
func (WorkflowPhase) Type() Type { return TypeWorkflowPhase }

// Type implements [Payload].
func (WorkflowLogged) Type() Type { return TypeWorkflowLogged }

// Type implements [Payload].
func (WorkflowFinished) Type() Type { return TypeWorkflowFinished }
