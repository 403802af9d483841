# Required scenarios that fail, each with its reason. One that starts to pass fails the run too.
server: []
