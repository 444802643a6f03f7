-- For wrk: sends the requests in some files in a cycle, and ends with a line of JSON.
--
-- Arguments: SECONDS FILE...
-- With 0 seconds wrk keeps its own time, and for one file never enters Lua. But it does not count the requests that are
-- open at the end, which would wrong a slow model. Otherwise this sends whole cycles for that long and waits for every
-- answer, on one thread.

local ffi = require("ffi")

ffi.cdef([[
    typedef struct { long seconds, nanoseconds; } moment;
    int clock_gettime(int clock, moment *out);
]])

local MONOTONIC, FOREVER_MS = 1, 1e9

local function now()
    local moment = ffi.new("moment")

    ffi.C.clock_gettime(MONOTONIC, moment)
    return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local function summarise(answers, seconds, failures)
    print(string.format('{"answers": %d, "seconds": %f, "failures": %d}', answers, seconds, failures))
end

local function wait_for_every_answer(seconds, cycle)
    local began, sent, answers, failures = nil, 0, 0, 0

    local function has_sent_all()
        return sent > 0 and sent % cycle == 0 and now() - began > seconds
    end

    delay = function()
        began = began or now()
        if has_sent_all() then
            return FOREVER_MS
        end
        sent = sent + 1
        return 0
    end
    response = function(status)
        answers = answers + 1
        failures = failures + (status == 200 and 0 or 1)
        if answers == sent and has_sent_all() then
            summarise(answers, now() - began, failures)
            os.exit(0)
        end
    end
end

function init(arguments)
    local seconds, requests, position = tonumber(arguments[1]), {}, 0

    for i = 2, #arguments do
        local file = assert(io.open(arguments[i], "rb"))

        table.insert(requests, file:read("*a"))
        file:close()
    end
    wrk.format = function()
        return requests[1]
    end
    if #requests > 1 then
        request = function()
            position = position % #requests + 1
            return requests[position]
        end
    end
    if seconds > 0 then
        wait_for_every_answer(seconds, #requests)
    end
end

function done(summary)
    local errors = summary.errors

    summarise(summary.requests, summary.duration / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout)
end
