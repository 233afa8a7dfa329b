# Builds Belay, then runs `belay ARGS`. Without arguments, chats with a small model.
. (Join-Path $PSScriptRoot common.ps1)

# The best default model that is installed, or else the best that can be pulled.
function Select-Model {
    $models = Get-Content -LiteralPath (Join-Path $PSScriptRoot default-models.txt) # best first
    $installed = (& $Belay list --json) -join ''
    if ($LASTEXITCODE) { exit $LASTEXITCODE }
    foreach ($model in $models) {
        if ($installed.Contains("`"$model`"")) { return $model }
    }
    foreach ($model in $models) {
        Write-Notice "Trying to pull $model"
        if (Invoke-Aside $Belay pull, $model) { return $model }
    }
    Exit-Script ('no model could be pulled. Check the network, or name a file: ' +
        'scripts\run.ps1 run MODEL.gguf')
}

if (-not (Invoke-WithOwnEnvironment { Build-Belay })) { exit 1 }
$ErrorActionPreference = 'Continue' # belay's notices on stderr are no failures
$arguments = $args
if (-not $arguments.Count) {
    $model = Select-Model
    Write-Notice "Chatting with $model"
    $arguments = 'run', $model
}
Write-Notice "belay is at $Belay"

if ($MyInvocation.ExpectingInput) {
    # 5.1 pipes ASCII, unless the global variable says otherwise.
    $before, $global:OutputEncoding = $global:OutputEncoding, [Text.UTF8Encoding]::new($false)
    try { $input | & $Belay @arguments } finally { $global:OutputEncoding = $before }
} else {
    & $Belay @arguments
}
exit $LASTEXITCODE
