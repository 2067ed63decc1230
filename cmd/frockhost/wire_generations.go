package main

func init() { moreCommands = append(moreCommands, (*app).generationsCommand, (*app).revertCommand) }
