package manage

func (a *addition) commandSource(command []string) (source, error) {
	return nil, usagef("%s is not a package's folder", command[0])
}
