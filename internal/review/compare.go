package review

import (
	"hash/maphash"
	"maps"
	"slices"
)

// A change is a value that differs between two documents.
type change struct {
	key           key
	before, after value
	// parts holds the changes inside, if both values are objects or both are arrays.
	parts []change
	// differs is false for a value that has not changed after all.
	differs bool
}

func compare(before, after value) change {
	c := change{before: before, after: after}
	oldObject, wasObject := before.(object)
	newObject, isObject := after.(object)
	oldArray, wasArray := before.(array)
	newArray, isArray := after.(array)
	switch {
	case wasObject && isObject:
		c.compareObjects(oldObject, newObject)
	case wasArray && isArray:
		c.compareArrays(oldArray, newArray)
	default:
		c.differs = before != after // Values of two types are unequal, so this compares no maps or slices.
	}
	return c
}

func (c *change) comparePart(k key, before, after value) {
	if part := compare(before, after); part.differs {
		part.key = k
		c.parts, c.differs = append(c.parts, part), true
	}
}

func (c *change) compareObjects(before, after object) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.SortFunc(keys, compareKeys)
	for _, k := range slices.Compact(keys) {
		c.comparePart(k, before.at(k), after.at(k))
	}
}

func (o object) at(k key) value {
	if o[k] == nil && k.kind == promiseKey {
		return literal("false")
	}
	return o[k]
}

// compareArrays first aligns the elements that are equal, so that one insertion does not change all that follow it.
// A removed element is named by its old index, and any other by its new one.
func (c *change) compareArrays(before, after array) {
	for _, h := range align(before.fingerprints(), after.fingerprints(), 1) {
		removed, added := before[h.old.from:h.old.to], after[h.new.from:h.new.to]
		for i := range max(len(removed), len(added)) {
			switch {
			case i >= len(added):
				c.comparePart(index(h.old.from+i), removed[i], nil)
			case i >= len(removed):
				c.comparePart(index(h.new.from+i), nil, added[i])
			default:
				c.comparePart(index(h.new.from+i), removed[i], added[i])
			}
		}
	}
}

// seed is random, so a package's author cannot make two values with one fingerprint.
var seed = maphash.MakeSeed()

func (a array) fingerprints() []uint64 {
	sums := make([]uint64, len(a))
	for i, element := range a {
		sums[i] = fingerprint(element)
	}
	return sums
}

func fingerprint(v value) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	switch v := v.(type) {
	case str:
		maphash.WriteComparable(&h, [2]string{"string", string(v)})
	case literal:
		maphash.WriteComparable(&h, [2]string{"literal", string(v)})
	case object:
		maphash.WriteComparable(&h, "object")
	}
	for k, part := range partsOf(v) {
		maphash.WriteComparable(&h, k)
		maphash.WriteComparable(&h, fingerprint(part))
	}
	return h.Sum64()
}
