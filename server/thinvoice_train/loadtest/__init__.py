"""Load a server with live streams, and check what it answers.

clips      audio encoded beforehand, with the time of each packet and the finals of a solo decode
traffic    plays clips at a server on a timetable
trial      one load for a while, summed up; and the search for capacity
target     the server under test, its metrics, and how to start one
"""
