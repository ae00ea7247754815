package waybill

// ConflictPolicy says what a source or hook does with a conflict: a message that has the id of
// an earlier one, and different content. The zero value means [QuarantineConflicts].
type ConflictPolicy string

// The policies, as a config file spells them.
const (
	// QuarantineConflicts keeps a conflict for an operator to admit or drop.
	QuarantineConflicts ConflictPolicy = "quarantine"
	// DropConflicts logs a conflict's id and drops it.
	DropConflicts ConflictPolicy = "drop"
	// AdmitConflicts delivers a conflict under a new id. That id is derived from the message's
	// id and content, so each distinct content is delivered once.
	AdmitConflicts ConflictPolicy = "admit"
)
