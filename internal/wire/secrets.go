package wire

// MethodSecretsGet is the method of the secrets binding.
const MethodSecretsGet = "secrets.get"
