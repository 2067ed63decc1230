package wire

// MethodLoad gives a runtime the code of the package that it is to be.
const MethodLoad = "load"
