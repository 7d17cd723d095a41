# Finds and runs the culens command.

function find_command()
    named = get(ENV, "CULENS", "")
    if !isempty(named)
        return @something Sys.which(named) error("CULENS is '$named', which is not a program")
    end
    built = normpath(@__DIR__, "..", "..", "..", "build", "bin", "culens")
    @something Sys.which("culens") Sys.which(built) error(
        "cannot find the culens command: put it on PATH, or its path in the variable CULENS")
end

"What `culens params` prints. Its status 1, for a kernel over its limit, is no failure here."
function run_params(words::Vector{String}, input::Vector{UInt8})
    output, errors = IOBuffer(), IOBuffer()
    command = ignorestatus(Cmd([find_command(); "params"; words]))
    # From a file, since writing to a pipe fails if the command refuses its options unread.
    process = mktemp() do path, file
        write(file, input)
        close(file)
        run(pipeline(command; stdin = path, stdout = output, stderr = errors))
    end
    text = String(take!(output))
    process.termsignal == 0 && process.exitcode <= 1 && !isempty(text) && return text
    ending = process.termsignal == 0 ? "status $(process.exitcode)" : "signal $(process.termsignal)"
    message = strip(String(take!(errors)))
    error(isempty(message) ? "culens params ended with $ending" : message)
end
