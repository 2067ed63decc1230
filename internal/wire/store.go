package wire

// The methods of the store binding.
const (
	MethodStoreGet    = "store.get"
	MethodStoreList   = "store.list"
	MethodStoreSet    = "store.set"
	MethodStoreDelete = "store.delete"
	MethodStoreSwap   = "store.swap"
)
