package faultloc

// The parameters of the ranking, tuned with cmd/internal/devbench/faults. A bonus b multiplies a weight by up to 1+b.
const (
	ochiaiExponent       = 3.0
	failingShareExponent = 2.0  // of the share of the failing tests that execute the line
	exponentGrowth       = 0.75 // both are multiplied by this power of the number of failing tests
	enteredBlockShare    = 0.5  // of the weight of a block, for its condition
	skippedBlockShare    = 0.5  // of the weight of the tests that skip a block, for its condition
	skippedCaseShare     = 0.2  // the same for a case of a switch
	unexecutedShare      = 0.01 // of the weight of a line that every test executes, for a line that only frames or calls point to
	loadedShare          = 0.5  // the same for a line that ran outside tests
	variableShare        = 0.3  // of the weight of a line, for a top-level variable that it names
	frameDecay           = 0.5  // from one frame to its caller
	frameBonus           = 6.0  // for the function of the innermost frame
	frameLineBonus       = 1.0  // for its line
	callBonus            = 0.5  // for a function that the tests call
	nameBonus            = 1.5  // for a function whose words are all in the tests' names
	fileNameBonus        = 0.5  // the same for its file
	textBonus            = 1.0  // for a line whose words are all in the tests' source or output
	sizeExponent         = 0.2  // divides by a power of the number of weighted lines in a function
	headerFactor         = 0.1  // for the signature of a function
	logicFactor          = 3.0  // for a line with an operator, a condition or a number
)
