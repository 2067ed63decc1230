package main

func init() {
	moreCommands = append(moreCommands, (*app).sessionsCommand, (*app).logCommand, (*app).gcCommand)
}
