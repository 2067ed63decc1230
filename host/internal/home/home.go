// Package home keeps the private folders that a package's programs have as $HOME.
package home
