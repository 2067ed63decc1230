package main

func init() { moreCommands = append(moreCommands, (*app).serveCommand, (*app).devCommand) }
