package wire

// MethodNotifySend is the method of the notify binding.
const MethodNotifySend = "notify.send"
