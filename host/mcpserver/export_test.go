package mcpserver

const MaxParked = maxParked
