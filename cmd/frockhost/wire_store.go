package main

func init() {
	moreCommands = append(moreCommands, (*app).schedulesCommand, (*app).notificationsCommand)
}
