package wire

// MethodModelComplete is the method of the model binding.
const MethodModelComplete = "model.complete"
