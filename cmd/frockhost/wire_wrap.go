package main

func init() { moreCommands = append(moreCommands, (*app).wrapCommand) }
