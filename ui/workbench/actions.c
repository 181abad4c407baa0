#include "actions.h"

#include "rewrite/base/text.h"

#define MOVING (IN_ANY & ~IN_REVIEW)
#define OPENING (IN_WORK | IN_START)

const struct action_info actions[ACTION_COUNT] = {
    [ACTION_TOGGLE] = {"toggle", "space", IN_CODE, "Switch a site, a group or a range on or off",
                       .heading = "Choosing sites", .in_bar = IN_CODE},
    [ACTION_RANGE] = {"range", "v", IN_SITES, "Begin or drop a range of rows"},
    [ACTION_TOGGLE_SHOWN] = {"toggle-shown", "a", IN_SITES, "Switch all that the filter shows",
                             .label = "all", .in_bar = IN_SITES},
    [ACTION_TOGGLE_ALIKE] = {"toggle-alike", "*", IN_SITES,
                             "Switch this expression wherever it occurs"},
    [ACTION_REVIEW] = {"review", "p", IN_SITES, "Step through the sites, like git add -p"},
    [ACTION_ACCEPT] = {"accept", "y", IN_REVIEW, "In a review: switch this site on",
                       .label = "swap it", .in_bar = IN_REVIEW},
    [ACTION_REJECT] = {"reject", "n", IN_REVIEW, "In a review: switch this site off",
                       .label = "leave it", .in_bar = IN_REVIEW},
    [ACTION_FILTER] = {"filter", "/", IN_SITES, "Narrow the list; the words are explained below",
                       .in_bar = IN_SITES, .prompt = "Filter"},
    [ACTION_CLEAR] = {"clear", "", IN_WORK, "Switch every site off, and forget lost ones"},

    [ACTION_DIFF] = {"diff", "d 2", IN_WORK, "Show the patch", .heading = "Measuring",
                     .in_bar = IN_SITES | IN_RUNS},
    [ACTION_RUN] = {"run", "r", IN_WORK, "Measure the accuracy delta of the selection",
                    .in_bar = IN_WORK},
    [ACTION_VERIFY] = {"verify", "V", IN_WORK, "Run, then repeat from the patch in a fresh process",
                       .in_bar = IN_RUNS},
    [ACTION_EVALUATOR] = {"evaluator", "E", IN_WORK, "Choose the file that defines evaluate()",
                          .prompt = "Evaluator (a .py file with evaluate())",
                          .completion = COMPLETE_PATH},

    [ACTION_SAVE] = {"save", "w", IN_WORK, "Save the patch as a file",
                     .heading = "Keeping the patch", .label = "save patch", .in_bar = IN_WORK,
                     .prompt = "Save the patch as", .completion = COMPLETE_PATH},
    [ACTION_COPY] = {"copy", "y", IN_WORK, "Copy the patch to your clipboard"},
    [ACTION_WRITE] = {"write", "W", IN_WORK, "Change the source files themselves"},
    [ACTION_BRANCH] = {"branch", "B", IN_WORK, "Commit the patch to a new branch",
                       .prompt = "New branch"},
    [ACTION_REVERT] = {"revert", "", IN_WORK, "Take every swap out of the source files"},
    [ACTION_EXPORT_PLAN] = {"export-plan", "", IN_WORK,
                            "Save the selection, for --plan or for review",
                            .prompt = "Export the plan as", .completion = COMPLETE_PATH},
    [ACTION_IMPORT_PLAN] = {"import-plan", "", IN_WORK, "Add the selection of an exported plan",
                            .prompt = "Import the plan", .completion = COMPLETE_PATH},

    [ACTION_RECIPE] = {"recipe", "f", IN_WORK, "Set the format and its scaling",
                       .heading = "The plan", .in_bar = IN_SITES | IN_RUNS, .prompt = "Recipe",
                       .completion = COMPLETE_RECIPE},
    [ACTION_STYLE] = {"style", "m", IN_WORK, "Switch between the fp8swap and mpemu patch styles"},
    [ACTION_UNDO] = {"undo", "u", IN_WORK | IN_REVIEW, "Undo", .in_bar = IN_SITES | IN_REVIEW},
    [ACTION_REDO] = {"redo", "U ctrl-r", IN_WORK | IN_REVIEW, "Redo"},

    [ACTION_UP] = {"up", "k up", IN_ANY, "Up", .heading = "Moving", .label = "previous",
                   .in_bar = IN_REVIEW},
    [ACTION_DOWN] = {"down", "j down", IN_ANY, "Down", .label = "skip", .in_bar = IN_REVIEW},
    [ACTION_PAGE_UP] = {"page-up", "pgup ctrl-b ctrl-u", MOVING, "Up a page"},
    [ACTION_PAGE_DOWN] = {"page-down", "pgdn ctrl-f ctrl-d", MOVING, "Down a page", .label = "more",
                          .in_bar = IN_PAGER},
    [ACTION_TOP] = {"top", "g home", MOVING, "To the top"},
    [ACTION_BOTTOM] = {"bottom", "G end", MOVING, "To the bottom"},
    [ACTION_LEFT] = {"left", "h left", IN_CODE, "Fold a group; in the diff, scroll left"},
    [ACTION_RIGHT] = {"right", "l right", IN_CODE, "Unfold a group; in the diff, scroll right"},
    [ACTION_ENTER] = {"enter", "enter", IN_START | IN_SITES, "Choose; fold or unfold a group",
                      .label = "choose", .in_bar = IN_START},
    [ACTION_FOLD_ALL] = {"fold-all", "z", IN_SITES, "Fold or unfold every file"},
    [ACTION_LAYOUT] = {"layout", "T", IN_SITES, "Switch between the tree and a flat list"},
    [ACTION_SORT] = {"sort", "s", IN_SITES,
                     "Sort the flat list by place, FLOPs, calls, kind or text"},
    [ACTION_PREVIEW] = {"preview", "P", IN_SITES, "Hide or show the source"},

    [ACTION_NEXT_HUNK] = {"next-hunk", "]", IN_DIFF, "To the next hunk", .heading = "In the diff",
                          .label = "hunk", .in_bar = IN_DIFF},
    [ACTION_PREVIOUS_HUNK] = {"previous-hunk", "[", IN_DIFF, "To the previous hunk"},
    [ACTION_NEXT_FILE] = {"next-file", "}", IN_DIFF, "To the next file", .label = "file",
                          .in_bar = IN_DIFF},
    [ACTION_PREVIOUS_FILE] = {"previous-file", "{", IN_DIFF, "To the previous file"},
    [ACTION_SEARCH] = {"search", "/", IN_DIFF, "Search", .in_bar = IN_DIFF, .prompt = "Search"},
    [ACTION_NEXT_MATCH] = {"next-match", "n", IN_DIFF, "To the next match"},
    [ACTION_PREVIOUS_MATCH] = {"previous-match", "N", IN_DIFF, "To the previous match"},

    [ACTION_START] = {"start", "o", IN_WORK, "Go to the start screen, to open other code",
                      .heading = "The code", .label = "open", .in_bar = IN_SITES},
    [ACTION_OPEN] = {"open", "", OPENING, "Open a folder, a .py file, an archive or a wheel",
                     .prompt = "Path", .completion = COMPLETE_PATH},
    [ACTION_CLONE] = {"clone", "", OPENING, "Clone or download a URL", .prompt = "URL"},
    [ACTION_EDIT] = {"edit", "e", IN_CODE | IN_REVIEW, "Open $EDITOR at this line",
                     .in_bar = IN_SITES},
    [ACTION_RESCAN] = {"rescan", "R", IN_WORK, "Scan the files again, keeping the selection"},
    [ACTION_UPDATE] = {"update", "", IN_WORK, "Update a clone or a download"},

    [ACTION_SITES] = {"sites", "1", IN_WORK, "Show the sites", .heading = "The workbench"},
    [ACTION_RUNS] = {"runs", "3", IN_WORK, "Show the runs"},
    [ACTION_NEXT_VIEW] = {"next-view", "tab", IN_WORK, "Show the next view"},
    [ACTION_BACK] = {"back", "esc", IN_ANY, "Go back; drop a range or the filter; else cancel",
                     .in_bar = IN_DIFF | IN_RUNS | IN_PAGER | IN_REVIEW},
    [ACTION_CANCEL] = {"cancel", "ctrl-c x", IN_ANY, "Cancel a clone, a scan or a run"},
    [ACTION_MESSAGES] = {"messages", "M", IN_ANY, "Show all messages in full"},
    [ACTION_NEXT_THEME] = {"next-theme", "t", IN_ANY, "Go to the next theme", .label = "theme",
                           .in_bar = IN_START},
    [ACTION_THEME] = {"theme", "", IN_ANY, "Choose a theme by name", .prompt = "Theme",
                      .completion = COMPLETE_THEME},
    [ACTION_MOUSE] = {"mouse", "", IN_ANY, "Turn the mouse off, to select text, or on again"},
    [ACTION_COMMAND] = {"command", ":", IN_ANY, "Run any action by its name", .prompt = "Command",
                        .completion = COMPLETE_COMMAND},
    [ACTION_REDRAW] = {"redraw", "ctrl-l", IN_ANY, "Draw the screen anew"},
    [ACTION_SUSPEND] = {"suspend", "ctrl-z", IN_ANY, "Go to the shell; fg comes back"},
    [ACTION_HELP] = {"help", "? f1", IN_ANY, "Show this help"},
    [ACTION_QUIT] = {"quit", "q", IN_ANY, "Quit; the plan is saved"},
};

enum action action_named(const char *name)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (same_text(actions[action].name, name))
            return action;
    return ACTION_NONE;
}
