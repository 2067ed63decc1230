package host

// LiveBlobs lets tests ask what gc asks.
var LiveBlobs = (*State).liveBlobs
